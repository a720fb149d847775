# Call OpenAI's models; no files, fine-tuning or administration
network:
  allow:
    # A GET is also how the WebSocket form begins.
    - GET,POST https://api.openai.com/v1/responses/**
    - POST https://api.openai.com/v1/chat/completions
    - POST https://api.openai.com/v1/embeddings
    - POST https://api.openai.com/v1/moderations
    - GET https://api.openai.com/v1/models/**
