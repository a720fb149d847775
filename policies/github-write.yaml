# As github, and also push and write through the API, as far as the token allows
include: [github]
network:
  allow:
    - POST https://github.com/*/*/git-receive-pack
    # Not one rule for the whole host, which would make github's rule for GraphQL pointless.
    - PUT,PATCH,DELETE https://api.github.com
    - host: https://api.github.com
      methods: [POST]
      paths: [/repos/**, /repositories/**, /orgs/**, /user/**, /gists/**, /markdown/**]
    - POST https://uploads.github.com/repos/**
