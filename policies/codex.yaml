# Run Codex, with settings and a login of its own for this workspace
include: [openai]
network:
  allow:
    - GET,POST https://chatgpt.com/backend-api/codex/**
    - GET https://chatgpt.com/backend-api/wham/**
    # `codex login --device-auth`, and renewing that login.
    - POST https://auth.openai.com/api/accounts/deviceauth/**
    - POST https://auth.openai.com/oauth/**
files:
  checkpoint: true
  state: [~/.codex]
sandbox:
  # It runs its commands under bubblewrap.
  nested: true
