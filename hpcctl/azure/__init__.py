"""Talking to Azure as the identity that Terraform uses."""
