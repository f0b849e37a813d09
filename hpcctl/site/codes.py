"""The codes of findings that no offline rule makes. Users write them in `ignore` and in scripts."""

READING = {
    "file": "The file cannot be read.",
    "encoding": "The file is not UTF-8, UTF-16 or UTF-32 text.",
    "limit": "The file is past a limit of size, depth or alias expansion.",
    "empty": "The file holds nothing.",
    "syntax": "The file is not one YAML or JSON document.",
    "tab": "A tab indents a line.",
    "version": "The file is for a newer hpcctl.",
    "duplicate-key": "A key is set twice in one block.",
    "unknown-key": "No such key exists at this place.",
    "missing-key": "A required key is absent.",
    "invalid-value": "The value is not of the key's kind.",
    "host-bits": "A range does not start at its first address.",
    "attachment": "A cluster's template or project cannot be read, or is not one.",
    "ssh-key-file": "The key file cannot be read, or a key is given twice.",
}
"""Errors that cannot be waived."""

LIVE = {
    "tool": "Terraform or OpenTofu is missing, or older than 1.7.",
    "login": "There is no working login, or it is for another subscription than the file names.",
    "subscription": "The subscription does not exist for this login, or is disabled.",
    "group-taken": "The resource group is tagged as another site's. A warning.",
    "permission": "You may not create the resource group.",
    "role-assignment-permission": "You may not write the role assignments that are missing.",
    "resource-provider": "A provider is not registered; an error if you may not register it.",
    "hpc-cache-principal": "The tenant lacks the principal that a blob link needs.",
    "marketplace-terms": "The image's terms are not accepted, and `accept_terms` is off.",
    "image-unavailable": "The image version is not offered in the region.",
    "storage-name-taken": "Someone else has a storage account of this name.",
    "size-unavailable": "The VM size is not offered to the subscription in the region or zone.",
    "quota": "A family's, the region's or the Spot vCPU quota is too low.",
    "quota-ceiling": "A quota is too low only if autoscaling reaches its ceiling. A warning.",
    "lustre-sku": "The SKU is not offered in the region, or by default not at this size.",
    "lustre-zone": "The SKU is not offered in the zone.",
    "lustre-quota": "The subscription may not have this many file systems in the region.",
    "lustre-subnet": "Azure says that the file systems need more addresses than the subnet has.",
    "not-checked": "A check could not run. Always a warning.",
}
"""What `doctor` finds."""
