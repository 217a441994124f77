"""An OpenAI-compatible server, with search and a page. docs/serving.md describes it."""
