"""The APIs of model servers: Chat Completions, OpenAI's Responses and Anthropic's Messages."""
