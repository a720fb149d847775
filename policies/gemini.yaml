# Call Google's Gemini models with an API key; no files or tuning
network:
  allow:
    - GET,POST https://generativelanguage.googleapis.com/v1*/models/**
    - GET,POST https://generativelanguage.googleapis.com/v1*/interactions/**
    - POST https://generativelanguage.googleapis.com/v1beta/openai/chat/completions
    - POST https://generativelanguage.googleapis.com/v1beta/openai/embeddings
