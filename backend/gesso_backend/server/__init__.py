"""The socket, the queue and the lifetime of the backend process."""
