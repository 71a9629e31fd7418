/*
 * Event times under a hazard that is constant within periods.
 *
 * A person is known to be free of the event for some time, which contributes minus the cumulative
 * hazard. An exact event then adds its log hazard, and an event inside a window adds the log
 * probability of at least one event there.
 */

/**
 * The cumulative hazard over some spans of time, under proportional hazards.
 *
 * @param time_in_period a row a span, with the time that it spends in each period
 * @param baseline_hazard each period's hazard, in events per unit of that time
 * @param hazard_ratio each span's hazard, relative to the baseline
 */
vector cumulative_hazard(data matrix time_in_period, vector baseline_hazard, vector hazard_ratio) {
  return (time_in_period * baseline_hazard) .* hazard_ratio;
}

/**
 * The log likelihood of events that lie in windows, given none before each window opens.
 *
 * @param window_hazard the cumulative hazard across each window, from any model of the hazard
 * @param count the number of events that share each window
 */
real window_log_likelihood(vector window_hazard, data vector count) {
  return dot_product(count, log1m_exp(-window_hazard));
}
