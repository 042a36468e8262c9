services:
  subthread:
    build: .
    restart: unless-stopped
    # Reaps what commands and MCP servers leave behind.
    init: true
    stop_grace_period: 20s
    env_file: .env
    volumes:
      - data:/data
      # Take this entry out to run with no config file.
      - type: bind
        source: ./config.toml
        target: /config/config.toml
        read_only: true
        bind:
          create_host_path: false
    # With `metrics.listen = "0.0.0.0:9464"` in the config:
    # ports: ["127.0.0.1:9464:9464"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local

volumes:
  data:
