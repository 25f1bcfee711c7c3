package burst

import "time"

// A speed is how many cores the target keeps busy over short stretches. For one that is
// often idle, that is far above its mean.
type speed struct {
	latest, top float64
	// The stretch that is being measured began at this wall and CPU time.
	wall time.Duration
	cpu  float64
}

// observe is given the most cores that the target could be using.
func (s *speed) observe(wall time.Duration, cpu, most float64) {
	const enough = 8 * time.Millisecond // CPU time moves at scheduler ticks
	if wall-s.wall >= enough {
		s.latest = min((cpu-s.cpu)/float64(wall-s.wall), most)
		s.top, s.wall, s.cpu = max(s.top, s.latest), wall, cpu
	}
}

// fade lets a top speed that does not recur be forgotten, since it costs wakings.
func (s *speed) fade() { s.top *= 0.9 }

// timeFor is how soon the target can have used so much CPU time. A nap that overshoots mostly ends
// when it is idle again, so its burst would see the start of the next piece of work far too often.
func (s *speed) timeFor(cpu float64) time.Duration {
	const haste = 1.25 // it may speed up
	return time.Duration(cpu / (haste * max(s.top, 1)))
}
