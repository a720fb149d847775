# Download Debian packages from the sources that apt is configured with
network:
  allow:
    - "GET,HEAD {{archive}}"
files:
  read:
    - "{{installed_packages}}"
  create:
    # The system's lists cannot be written, so `apt-get update` makes its own.
    /var/tmp/apt/apt.conf: |
      Dir::State "/var/tmp/apt/";
      Dir::State::status "{{installed_packages}}";
      Dir::Cache "/var/tmp/apt/";
      Acquire::EnableSrvRecords "false";
env:
  set:
    APT_CONFIG: /var/tmp/apt/apt.conf
