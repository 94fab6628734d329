"""The driver. It uses the `chipwhisperer` library, and trusts none of its answers unchecked."""
