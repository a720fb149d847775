# Call Anthropic's models; no files, batches or administration
network:
  allow:
    - POST https://api.anthropic.com/v1/messages
    - POST https://api.anthropic.com/v1/messages/count_tokens
    - GET https://api.anthropic.com/v1/models/**
