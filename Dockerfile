# docker build --tag mooli .
# docker run --publish 127.0.0.1:6379:6379 --volume mooli:/data mooli --requirepass PASSWORD

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN useradd --system --user-group --home-dir /data mooli && install -d -o mooli -g mooli /data
COPY --from=build /source/target/release/mooli /usr/local/bin/mooli
USER mooli
WORKDIR /data
VOLUME /data
EXPOSE 6379
ENTRYPOINT ["mooli", "--bind", "* -::*"]
