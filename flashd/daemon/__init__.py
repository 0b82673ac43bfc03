"""Jobs, their queue and their storage. Only `rpc` and `main` know of gRPC."""
