# Two images: build with `--target coordinator` or `--target agent`.

# The feature release of the JDK that tests run on.
ARG JDK=25

FROM rust:1.100-slim-bookworm AS build
ENV JAVA_HOME=/opt/java/openjdk
COPY --from=eclipse-temurin:25-jdk-noble /opt/java/openjdk /opt/java/openjdk
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path cli --root /out

FROM debian:bookworm-slim AS coordinator
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group furrow \
    && install -d -o furrow -g furrow /var/lib/furrow
COPY --from=build /out/bin/furrow /usr/local/bin/furrow
USER 10001:10001
ENV FURROW_HOME=/var/lib/furrow
ENV FURROW_LISTEN=0.0.0.0:7420
EXPOSE 7420
ENTRYPOINT ["tini", "--", "furrow"]
CMD ["coordinator"]

FROM eclipse-temurin:${JDK}-jdk-noble AS agent
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10002 --user-group tests \
    && install -d /var/lib/furrow
COPY --from=build /out/bin/furrow /usr/local/bin/furrow
# The agent is root so that it can run tests as another user, who cannot read its token.
USER 0:0
ENV FURROW_HOME=/var/lib/furrow
ENV FURROW_CONFINE=user
ENV FURROW_JOB_USER=tests
ENV FURROW_METRICS_LISTEN=0.0.0.0:7421
EXPOSE 7421
ENTRYPOINT ["tini", "--", "furrow"]
CMD ["agent"]
