"""The only credentials that the simulators accept. They open nothing else."""

STRIPE_SECRET_KEY = "sk_test_simulator"
STRIPE_PUBLISHABLE_KEY = "pk_test_simulator"
STRIPE_WEBHOOK_SECRET = "whsec_simulator"
STRIPE_ACCOUNT = "acct_simulator"
STRIPE_CUSTOMER = "cus_simulator"

ADYEN_API_KEY = "adyen_simulator_api_key"
ADYEN_REPORT_API_KEY = "adyen_simulator_report_key"
ADYEN_COMPANY_ACCOUNT = "SandboxCompany"
ADYEN_MERCHANT_ACCOUNT = "SandboxShopECOM"
ADYEN_HMAC_KEY = "0123456789ABCDEF" * 4
ADYEN_WEBHOOK_USER = "adyen"
ADYEN_WEBHOOK_PASSWORD = "adyen_simulator_password"
ADYEN_TIME_ZONE = "Europe/Amsterdam"


def environment(provider: str, base_url: str) -> dict[str, str]:
    """The settings that point ChargeOnce at the simulator listening on `base_url`."""
    root = base_url.rstrip("/")
    return {
        "stripe": {
            "STRIPE_SECRET_KEY": STRIPE_SECRET_KEY,
            "STRIPE_WEBHOOK_SECRET": STRIPE_WEBHOOK_SECRET,
            "STRIPE_API_BASE": root,
        },
        "adyen": {
            "ADYEN_API_KEY": ADYEN_API_KEY,
            "ADYEN_MERCHANT_ACCOUNT": ADYEN_MERCHANT_ACCOUNT,
            "ADYEN_HMAC_KEY": ADYEN_HMAC_KEY,
            "ADYEN_WEBHOOK_USER": ADYEN_WEBHOOK_USER,
            "ADYEN_WEBHOOK_PASSWORD": ADYEN_WEBHOOK_PASSWORD,
            "ADYEN_API_BASE": f"{root}/v72",
            "ADYEN_REPORT_API_KEY": ADYEN_REPORT_API_KEY,
            "ADYEN_REPORT_BASE": root,
        },
    }[provider]
