/*
 * Log likelihoods of measurements with noise of SD `sd` about their latent `level`.
 * Each is a sum over rows, and stays finite with a finite gradient far into either tail.
 *
 * `noise` is 1 for a Normal, or 2 for a Student-t with 4 degrees of freedom and that same SD.
 */

/**
 * The probability that Student-t noise is below `error` SDs.
 *
 * With 4 degrees of freedom it is algebraic, and so far quicker than student_t_cdf. This form has
 * no cancellation in the lower tail.
 */
vector student_t_below(vector error) {
  vector[rows(error)] root = sqrt(2 + square(error));
  vector[rows(error)] gap = inv(root .* (root - error));
  return square(gap) .* (3 - 2 * gap);
}

/** Exact readings. */
real exact_log_likelihood(data int noise, vector level, real sd, data vector reading) {
  real total;
  if (noise == 1) {
    total = -0.5 * dot_self(level - reading) / square(sd)
            - rows(reading) * (log(sd) + 0.5 * log(2 * pi()));
  } else {
    total = -2.5 * sum(log(2 * square(sd) + square(level - reading)))
            + rows(reading) * (4 * log(sd) + log(3));
  }
  return total;
}

/**
 * Values known to lie below (`side` -1) or above (`side` 1) a limit.
 *
 * Both sides use normal_lcdf, because normal_lccdf is minus infinity beyond 8.25 SD.
 */
real tail_log_likelihood(data int noise, vector level, real sd, data vector limit,
                         data vector side) {
  real total;
  if (noise == 1) {
    total = normal_lcdf(side .* (level - limit) | 0, sd);
  } else {
    vector[rows(limit)] error = side .* (level - limit) * inv(sd);
    total = sum(log(student_t_below(error)));
  }
  return total;
}

/**
 * Values known to lie within `half_width` of `midpoint`, under Normal noise.
 *
 * The interval is mirrored into the upper tail, where erfc keeps its precision. That underflows
 * near 38 SD, so any distance beyond 35 SD is accounted for by the tail's asymptotic form.
 */
real normal_interval_log_likelihood(vector level, real sd, data vector midpoint,
                                    data vector half_width) {
  real per_unit = inv(sqrt2() * sd);
  real reach = 35 / sqrt2();
  vector[rows(midpoint)] near = (abs(level - midpoint) - half_width) * per_unit;
  vector[rows(midpoint)] beyond = 0.5 * (near - reach + abs(near - reach));
  vector[rows(midpoint)] start = near - beyond;
  vector[rows(midpoint)] twice_mass = erfc(start) - erfc(start + half_width * (2 * per_unit));
  return sum(log(twice_mass ./ (2 + beyond * (2 / reach)))) - dot_self(beyond)
         - 2 * reach * sum(beyond);
}

/** The same, under either noise. */
real interval_log_likelihood(data int noise, vector level, real sd, data vector midpoint,
                             data vector half_width) {
  real total;
  if (noise == 1) {
    total = normal_interval_log_likelihood(level, sd, midpoint, half_width);
  } else {
    vector[rows(midpoint)] distance = abs(level - midpoint);
    vector[rows(midpoint)] near = (half_width - distance) * inv(sd);
    vector[rows(midpoint)] far = (half_width + distance) * -inv(sd);
    total = sum(log(student_t_below(near) - student_t_below(far)));
  }
  return total;
}

/**
 * All three kinds of row, in the order above, and within each kind by their noise SD.
 *
 * @param row_count for each SD, the number of rows of each kind
 */
real censored_log_likelihood(data int noise, vector level, vector observation_sd,
                             data array[,] int row_count, data vector reading, data vector limit,
                             data vector side, data vector midpoint, data vector half_width) {
  array[3] int start = {0, sum(row_count[ : , 1]), sum(row_count[ : , 1]) + sum(row_count[ : , 2])};
  array[3] int done = {0, 0, 0};
  real total = 0;
  for (k in 1 : size(row_count)) {
    real sd = sum(observation_sd[k : k]); // A plain index would lose the fast layout.
    for (kind in 1 : 3) {
      int first = done[kind] + 1;
      int last = done[kind] + row_count[k, kind];
      done[kind] = last;
      if (last >= first) {
        vector[row_count[k, kind]] own = level[start[kind] + first : start[kind] + last];
        if (kind == 1) {
          total += exact_log_likelihood(noise, own, sd, reading[first : last]);
        } else if (kind == 2) {
          total += tail_log_likelihood(noise, own, sd, limit[first : last], side[first : last]);
        } else {
          total += interval_log_likelihood(noise, own, sd, midpoint[first : last],
                                           half_width[first : last]);
        }
      }
    }
  }
  return total;
}
