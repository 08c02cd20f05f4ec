"""The MCP server: operations as tools, and reports as resources."""
