FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=e2e,postgres
WORKDIR /source
COPY pyproject.toml README.md LICENSE config.example.toml ./
COPY bot bot
COPY migrations migrations
COPY models models
COPY storage storage
RUN python3 -m venv /opt/unbraid && /opt/unbraid/bin/pip install --no-cache-dir ".[$EXTRAS]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 1000 --home-dir /data unbraid && install -d -o unbraid -g unbraid -m 700 /data
COPY --from=build /opt/unbraid /opt/unbraid
ENV PATH=/opt/unbraid/bin:$PATH UNBRAID_CONFIG=/data/config.toml UNBRAID_LISTEN=0.0.0.0:8080
USER unbraid
WORKDIR /data
# The config, the database and the keys.
VOLUME /data
EXPOSE 8080
HEALTHCHECK --start-period=2m CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["unbraid"]
CMD ["run"]
