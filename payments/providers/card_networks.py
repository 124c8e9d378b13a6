"""What the card networks allow after a decline. Their rules bind us at every provider."""

from dataclasses import dataclass

# Visa's "issuer will never approve" responses. They are hard declines on other networks too.
_NEVER_APPROVED = {"04", "07", "12", "14", "15", "41", "43", "46", "57", "R0", "R1", "R3"}
_TRY_LATER = "02"
# Mastercard's advice to wait for between an hour and ten days.
_WAIT = {"24", "25", "26", "27", "28", "29", "30"}


@dataclass(frozen=True, kw_only=True)
class NetworkAdvice:
    response_code: str
    advice_code: str
    brand: str

    @property
    def allows_retry_later(self) -> bool:
        """Any advice but to wait, such as new card details or never again, is taken as a no."""
        return self.response_code not in _NEVER_APPROVED and (
            self.advice_code in ("", _TRY_LATER) or self.advice_code in _WAIT
        )

    @property
    def allows_retry_now(self) -> bool:
        # Visa's 02 is a class of declines that may be retried. Mastercard's means "not yet".
        return self.allows_retry_later and (
            not self.advice_code or (self.advice_code == _TRY_LATER and self.brand == "visa")
        )
