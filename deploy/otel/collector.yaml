# An OpenTelemetry Collector that takes branchd's profiles, and prints a line for each push:
#
#   otelcol --config collector.yaml --feature-gates service.profilesSupport
#   sudo branchd serve --exe server --otlp-url http://127.0.0.1:4318
receivers:
  otlp:
    protocols:
      http:
        # It asks for no credentials, so open it to other hosts only with tls and auth.
        endpoint: 127.0.0.1:4318

exporters:
  debug:
    verbosity: basic # detailed prints every sample
  # To store profiles, name your backend here, and add otlp_grpc to the pipeline.
  otlp_grpc:
    endpoint: backend.example:4317
    # With no queue here, an outage of the backend reaches branchd, whose spool is on disk.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}

service:
  pipelines:
    profiles:
      receivers: [otlp]
      exporters: [debug]
