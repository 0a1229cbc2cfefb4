//! Plans jobs, hands out units, decides verdicts and keeps history.
