# Download models and data sets from the Hugging Face Hub
network:
  allow:
    - GET,HEAD https://huggingface.co
    - POST https://huggingface.co/api/**/paths-info/**
    - GET,HEAD https://cas-server.xethub.hf.co
    - GET,HEAD https://cas-server.xethub-eu.hf.co
    - GET,HEAD https://cas-bridge.xethub.hf.co
    - GET,HEAD https://transfer.xethub.hf.co
    - GET,HEAD https://transfer.xethub-eu.hf.co
    - GET,HEAD https://cdn-lfs.hf.co
    - GET,HEAD https://cdn-lfs-us-1.hf.co
    - GET,HEAD https://cdn-lfs-eu-1.hf.co
    - GET,HEAD https://*.cdn.hf.co
