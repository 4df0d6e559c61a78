package model

// Counts are of live instances.
type Counts struct {
	Instances int `json:"instances"`
	Failed    int `json:"failed"`
	Drifted   int `json:"drifted"`
	Expiring  int `json:"expiring"`
	// Behind have a newer version to go to.
	Behind int `json:"behind"`
}

// Fleet is the caller's teams' instances by template and version.
type Fleet struct {
	Counts
	Templates []FleetTemplate `json:"templates"`
}

// FleetTemplate is the instances of one template.
type FleetTemplate struct {
	Name   string `json:"name"`
	Latest string `json:"latest,omitempty" doc:"Absent if the template has left the catalog"`
	Counts
	Versions []FleetVersion `json:"versions" doc:"Newest first"`
}

// FleetVersion is the instances of one version.
type FleetVersion struct {
	Version    string `json:"version"`
	Deprecated bool   `json:"deprecated,omitempty"`
	Counts
}

// Add counts others in.
func (c *Counts) Add(other Counts) {
	c.Instances += other.Instances
	c.Failed += other.Failed
	c.Drifted += other.Drifted
	c.Expiring += other.Expiring
	c.Behind += other.Behind
}

// Health is what an administrator should know of the portal itself.
type Health struct {
	Problems []string `json:"problems" doc:"Faults of the catalog, its sources and its targets, instances that it has left behind, a missing key, and deliveries that are held up"`
}
