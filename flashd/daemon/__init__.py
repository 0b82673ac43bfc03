"""Jobs, their store, and thin gRPC servicers over a core that knows no transport."""
