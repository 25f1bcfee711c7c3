# Parca, scraping the branchd of each node that is listed.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: branchd
    scrape_interval: 10s
    authorization: &token
      credentials_file: /etc/branchd-token/token
    http_sd_configs:
      - {url: "http://node-1:7472/discovery?scraper=parca", refresh_interval: 15s, authorization: *token}
      - {url: "http://node-2:7472/discovery?scraper=parca", refresh_interval: 15s, authorization: *token}
    # branchd serves one profile, with all its sample types.
    profiling_config:
      pprof_config:
        process_cpu: {enabled: true, delta: true}
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
