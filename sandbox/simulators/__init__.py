"""Stateful stand-ins for Stripe and Adyen, with their own books and every fault we know of.

They were written from the providers' documentation and share no code with the adapters, so that
they cannot share their mistakes.
"""
