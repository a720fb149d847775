# An image for `exeat serve`. From the top of the source:
#
#   docker build -f deploy/Dockerfile -t exeat .

FROM debian:12-slim AS build
COPY . /src
RUN DEB_BUILD_OPTIONS=nocheck /src/dev deb

FROM debian:12-slim
COPY --from=build /src/build/deb/exeat_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/exeat_*.deb \
	&& rm -rf /var/lib/apt/lists/* /tmp/exeat_*.deb \
	&& useradd --uid 15100 --create-home --home-dir /var/lib/exeat exeat
USER 15100
ENTRYPOINT ["exeat", "serve"]
