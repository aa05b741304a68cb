"""The ground station. It is only ever sent anonymized frames."""
