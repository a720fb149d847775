# Run Claude Code, with settings and a login of its own for this workspace
include: [anthropic]
network:
  allow:
    # The account, its settings, and the key that a Console login makes.
    - GET,HEAD https://api.anthropic.com/api/**
    - POST https://api.anthropic.com/api/oauth/**
    - GET,POST https://platform.claude.com/v1/oauth/**
files:
  checkpoint: true
  state: [~/.claude]
env:
  set:
    # Otherwise .claude.json, which records the login, would lie outside the kept folder.
    CLAUDE_CONFIG_DIR: "{{home}}/.claude"
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
