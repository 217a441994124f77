"""A dialogue's memory around the VCMU: its encoders, its slots, and what the decoder gets of them."""
