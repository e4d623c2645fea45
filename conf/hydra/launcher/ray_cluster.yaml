# One Ray task per run. Needs the ray extra, and a file system that the nodes share.
defaults:
  - ray

ray:
  init:
    address: null  # null starts Ray on this machine; auto joins a running cluster
    include_dashboard: false
  remote:
    num_cpus: 1
    max_retries: 3  # a task whose worker dies resumes from its checkpoint
