package model

// Counts counts live instances by condition.
type Counts struct {
	Instances       int `json:"instances"`
	Failed          int `json:"failed"`
	Drifted         int `json:"drifted"`
	Expiring        int `json:"expiring"`
	NeedRepair      int `json:"needRepair" doc:"A create was interrupted"`
	Unchecked       int `json:"unchecked" doc:"Their last drift check failed"`
	SettingsChanged int `json:"settingsChanged" doc:"The catalog's settings have changed since they were deployed"`
	// Behind counts the instances whose template has a newer version.
	Behind int `json:"behind"`
}

// Fleet is the caller's teams' instances by template and version.
type Fleet struct {
	Counts
	Templates []FleetTemplate `json:"templates"`
	Quotas    []Quota         `json:"quotas"`
}

// Quota is how much of one limit a team uses.
type Quota struct {
	Team  string `json:"team"`
	Of    string `json:"of" doc:"Such as: instances on prod"`
	Used  int    `json:"used"`
	Limit int    `json:"limit"`
}

// FleetTemplate is the instances of one template.
type FleetTemplate struct {
	Name     string    `json:"name"`
	Latest   string    `json:"latest,omitempty" doc:"Absent if the template has left the catalog"`
	Rollouts []Rollout `json:"rollouts,omitempty" doc:"For administrators: those that have not ended"`
	Counts
	Versions []FleetVersion `json:"versions" doc:"Newest first"`
}

// FleetVersion is the instances of one version.
type FleetVersion struct {
	Version    string `json:"version"`
	Deprecated bool   `json:"deprecated,omitempty"`
	Counts
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Instances += other.Instances
	c.Failed += other.Failed
	c.Drifted += other.Drifted
	c.Expiring += other.Expiring
	c.NeedRepair += other.NeedRepair
	c.Unchecked += other.Unchecked
	c.SettingsChanged += other.SettingsChanged
	c.Behind += other.Behind
}

// Health is what an administrator should know of the portal itself.
type Health struct {
	Problems []string `json:"problems" doc:"Faults of the catalog, its sources and its targets, instances that it has left behind, instances that need a repair or cannot be checked, a missing key, and deliveries that are held up"`
}
