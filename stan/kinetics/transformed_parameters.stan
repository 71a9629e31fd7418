vector[G] shared;
matrix[N, E] z;
real log_jacobian;
{
  vector[G] free = centre + whitening * raw;
  vector[G] softplus_offset = compute_softplus_offset(free, positive);
  shared = unit .* (free + softplus_offset);
  log_jacobian = -sum(softplus_offset);
}
if (E > 0) {
  matrix[N, E] scaled_u = u_scale .* u;
  vector[G] shift = additive_scale(shared, positive) - anchor;
  matrix[N, E + 1] effects = compute_participant_effects(
      scaled_u, shared[P * K + 1 : (P + Q) * K], shared[noise_of_sd],
      correlation_precision(shared, correlation_start, blocks), shift, information, score, pull,
      pulled, pull_weight);
  z = effects[ : , 1 : E];
  log_jacobian += sum(effects[ : , E + 1]);
}
