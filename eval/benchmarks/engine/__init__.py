"""The memory in front of a real llama.cpp server, beside the same server with the full history."""
