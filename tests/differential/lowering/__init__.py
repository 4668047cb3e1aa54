"""Generated classic rules give the same verdict in the interpreter and in the API server."""
