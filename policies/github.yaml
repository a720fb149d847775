# Clone from GitHub, download from it and read its API
network:
  allow:
    - GET,HEAD https://github.com
    # git and Git LFS ask for what they fetch with a POST.
    - POST https://github.com/*/*/git-upload-pack
    - POST https://github.com/*/*/info/lfs/objects/batch
    - GET,HEAD https://api.github.com
    # Queries and mutations look alike here. Only a token's scope keeps GraphQL from writing.
    - POST https://api.github.com/graphql
    - GET,HEAD https://codeload.github.com
    - GET,HEAD https://raw.githubusercontent.com
    - GET,HEAD https://objects.githubusercontent.com
    - GET,HEAD https://release-assets.githubusercontent.com
    - GET,HEAD https://github-cloud.githubusercontent.com
