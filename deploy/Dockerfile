# An image for `exeat serve`. From the top of the source:
#
#   docker build -f deploy/Dockerfile -t exeat .

FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
	autoconf automake gcc libc6-dev make pkg-config \
	libevent-dev libidn2-dev libjansson-dev liblz4-dev liblzma-dev libmnl-dev libnftnl-dev \
	libnghttp2-dev libseccomp-dev libssl-dev libyaml-dev libzstd-dev zlib1g-dev
COPY . /src
WORKDIR /build
RUN autoreconf -i /src && /src/configure && make -j"$(nproc)" && make install-strip DESTDIR=/staged

FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends \
	ca-certificates libevent-core-2.1-7 libidn2-0 libjansson4 libmnl0 libnftnl11 libnghttp2-14 \
	libseccomp2 libssl3 libyaml-0-2 zlib1g \
	&& rm -rf /var/lib/apt/lists/* \
	&& useradd --uid 15100 --create-home --home-dir /var/lib/exeat exeat
COPY --from=build /staged/usr/local /usr/local
USER 15100
ENTRYPOINT ["exeat", "serve"]
