# Set up once with `docker compose run --rm unbraid init`, then start with `docker compose up -d`.
services:
  unbraid:
    build: .
    init: true
    restart: unless-stopped
    # The bot clears erased text from its files before it stops.
    stop_grace_period: 1m
    ports:
      - "127.0.0.1:8080:8080"
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
