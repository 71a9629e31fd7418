/*
 * The shapes of the response: a straight rise to one peak, and then waning.
 *
 * Each change of slope is a hinge, max(x, 0) = (x + |x|) / 2, so whole vectors can be evaluated
 * without a branch. Parameters have an entry for each series (one participant and biomarker).
 * Times are in days, levels in log2 units, and rates in log2 units a day.
 */

/** max(x, 0). */
vector hinge(vector x) {
  return 0.5 * (x + abs(x));
}

/** Two waning slopes: a straight line plus two absolute values. */
vector two_slope_level(matrix baseline, matrix time_to_peak, matrix waning_duration,
                       matrix boost_rate, matrix early_waning_rate, matrix late_waning_rate,
                       data array[] int series, data vector time) {
  int N = rows(baseline);
  int K = cols(baseline);
  matrix[N, K] change_time = time_to_peak + waning_duration;
  matrix[N, K] peak_bend = -0.5 * (boost_rate + early_waning_rate);
  matrix[N, K] change_bend = 0.5 * (early_waning_rate - late_waning_rate);
  matrix[N, K] intercept = baseline - peak_bend .* time_to_peak - change_bend .* change_time;
  matrix[N, K] slope = 0.5 * (boost_rate - late_waning_rate);
  return to_vector(intercept)[series] + to_vector(slope)[series] .* time
         + to_vector(peak_bend)[series] .* abs(time - to_vector(time_to_peak)[series])
         + to_vector(change_bend)[series] .* abs(time - to_vector(change_time)[series]);
}

/** One waning slope. */
vector one_slope_level(matrix baseline, matrix time_to_peak, matrix boost_rate, matrix waning_rate,
                       data array[] int series, data vector time) {
  vector[rows(time)] since_peak = time - to_vector(time_to_peak)[series];
  vector[rows(time)] waning = hinge(since_peak);
  return to_vector(baseline)[series] + to_vector(boost_rate)[series] .* (time - waning)
         - to_vector(waning_rate)[series] .* waning;
}

/** Waning as a power of the time since the peak. */
vector power_law_level(matrix baseline, matrix time_to_peak, matrix boost_rate,
                       matrix waning_exponent, matrix waning_scale, data array[] int series,
                       data vector time) {
  vector[rows(time)] since_peak = time - to_vector(time_to_peak)[series];
  vector[rows(time)] waning = hinge(since_peak);
  return to_vector(baseline)[series] + to_vector(boost_rate)[series] .* (time - waning)
         - to_vector(waning_exponent / log(2))[series]
           .* log(1 + waning ./ to_vector(waning_scale)[series]);
}

/**
 * The log2 level of each row.
 *
 * @param curve the shape, numbered in the order above
 * @param theta_1, and so on, its parameters in the order of its function; any others are ignored
 * @param series each row's series, counting down the parameters' columns
 * @param time each row's time since exposure
 */
vector curve_level(data int curve, matrix theta_1, matrix theta_2, matrix theta_3, matrix theta_4,
                   matrix theta_5, matrix theta_6, data array[] int series, data vector time) {
  if (curve == 1) {
    return two_slope_level(theta_1, theta_2, theta_3, theta_4, theta_5, theta_6, series, time);
  } else if (curve == 2) {
    return one_slope_level(theta_1, theta_2, theta_3, theta_4, series, time);
  }
  return power_law_level(theta_1, theta_2, theta_3, theta_4, theta_5, series, time);
}
