FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/awars /usr/local/bin/
RUN install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
ENV AWARS_DATA_DIR=/data AWARS_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["awars"]
CMD ["serve"]
