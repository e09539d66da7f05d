"""The gateway on Streamable HTTP. Importing anything here may import the SDK."""
