"""The gateway on Streamable HTTP. Importing anything here imports the SDK."""
