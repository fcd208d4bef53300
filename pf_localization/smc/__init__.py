"""Sequential Monte Carlo: sampling, weights, resampling, SIS and SIR. Knows nothing of robots."""
