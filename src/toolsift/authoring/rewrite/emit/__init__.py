"""An overlay's words, in a form that a server's own source can take."""
