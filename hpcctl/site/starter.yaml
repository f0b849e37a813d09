# yaml-language-server: $$schema=$schema
# An hpcctl site. Check it with `hpcctl validate`, and see what it builds with `hpcctl plan`.
version: 1
name: $name
location: $location
# Ends every name that must be unique across Azure. Keep it: a new one means new storage accounts.
suffix: $suffix
# subscription: 00000000-0000-0000-0000-000000000000   # hpcctl then refuses any other
# tags: {project: demo}

admin:
  username: azureuser
  $key

network:
  address_space: 10.0.0.0/16      # /22 or larger; the subnets are planned from it
  # Public addresses that may reach Bastion and upload data.
  allowed_ips: $allowed_ips

cyclecloud:
  # true lets `hpcctl apply` accept the image's marketplace terms for the whole subscription.
  accept_terms: $accept_terms

# The head node always runs. A queue has nodes only while it has jobs.
clusters:
  main:
    scheduler: slurm                  # or openpbs, gridengine
    queues:
      htc: {size: Standard_D8as_v5, max_nodes: 4, default: true}
      # hpc: {size: Standard_HB176rs_v4, max_nodes: 8, mpi: true}

# Lustre costs by the hour while it exists, and keeps only what you export to its blob container.
lustre:
  scratch:
    sku: AMLFS-Durable-Premium-500    # MB/s per TiB: 40, 125, 250 or 500
    capacity_tib: 4                   # in steps of 48, 16, 8 or 4; a change replaces it
    zone: 1
    mount: /lustre
    maintenance: {day: Saturday, time: "02:00"}   # UTC
    blob: {container: datasets, log_container: logs}

# A team keeps the state in Azure. `hpcctl state bootstrap` creates this account.
${local}state: {resource_group: rg-tfstate, storage_account: tfstate$suffix}
