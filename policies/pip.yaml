# Download Python packages from the indexes that pip is configured with
network:
  allow:
    - "GET,HEAD {{host}}"
files:
  create:
    ~/.config/pip/pip.conf: |
      [global]
      index-url = {{index}}
      extra-index-url =
        {{extra_index}}
      trusted-host =
        {{trusted_host}}
env:
  set:
    # This beats /etc/pip.conf's [install] section too.
    PIP_INDEX_URL: "{{index}}"
