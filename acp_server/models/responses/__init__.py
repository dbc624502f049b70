"""OpenAI's Responses API, with nothing stored at the provider. History is translated at each request."""
