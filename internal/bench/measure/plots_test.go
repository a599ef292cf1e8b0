package measure

import "testing"

func TestPlotsHoldEachSweepAndItsBaseline(t *testing.T) {
	opts := standIn(t, "NCCL_CROSS_NIC=1")
	first := run(t, fakeMachine(t, 2), opts, OneGuest)
	if plots := first.Plots(); len(plots) != 2 || len(plots[0].Series) != 1 {
		t.Fatalf("without a baseline: %+v", plots)
	}
	opts.Baseline = baselineOf(t, first)
	opts.Baseline.Results[0].Points[4].BusBW = 123
	plot := run(t, fakeMachine(t, 2), opts, OneGuest).Plots()[0]
	if plot.Title != "all_reduce on 2 ranks: within one machine" || len(plot.Series) != 2 ||
		plot.Series[0].Points[4].BusBW != 400 || plot.Series[1].Points[4].BusBW != 123 {
		t.Errorf("with a baseline: %+v", plot)
	}
	if plots := run(t, fakeMachine(t, 1), standIn(t, "NCCL_CROSS_NIC=1"), OneGuest).Plots(); plots != nil {
		t.Errorf("one GPU: %+v", plots)
	}
}
