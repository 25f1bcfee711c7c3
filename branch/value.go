package branch

// A ValueSite is a place where the most frequent values were recorded. They are
// types or counts, never the program's data.
type ValueSite struct {
	// Line and Column place its token, as for a [Decision].
	Line, Column int
	// Kind is "call", "assert" or "typeswitch", whose values are dynamic types, or
	// "trips", whose values are a loop's iterations, such as "3".
	Kind Kind
	// Text is the expression as written, on one line and shortened.
	Text string
	// Values are ordered by Count, highest first. Each true count is no lower.
	Values []Value
	// Other counts the executions whose value was not kept.
	Other uint64
}

// A Value is one of a site's frequent values.
type Value struct {
	Name  string
	Count uint64
}
