"""Running Terraform for a site, and reading its plans and state."""
