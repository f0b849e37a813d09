"""The API version of each resource provider that hpcctl calls from more than one place."""

AUTHORIZATION_API = "2022-04-01"
COMPUTE_API = "2024-03-01"
LUSTRE_API = "2024-07-01"
NETWORK_API = "2025-01-01"
RESOURCES_API = "2023-07-01"
STORAGE_API = "2025-08-01"
