"""The stubs of protos/flash/v1, written by protos/generate.py."""
