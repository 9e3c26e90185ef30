package v1alpha1

// Storage is each replica's volume.
type Storage struct {
	// Such as 8Gi. It can change only along with hosting.
	Size Size `json:"size,omitempty"`
	// The StorageClass. It can change only along with hosting.
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`
	// The largest that etcd's database may get; a quarter of size by default.
	Quota Size `json:"quota,omitempty"`
}

// Backups go to a replica's volume, and perhaps to S3.
type Backups struct {
	// Such as 6h. "0" takes none.
	Interval Duration `json:"interval,omitempty"`
	// How many are kept.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Keep int32 `json:"keep,omitempty"`
	// The most that they take of a volume.
	Space Size `json:"space,omitempty"`
	// Takes one before a new version first touches the data. True by default.
	BeforeUpgrade *bool `json:"beforeUpgrade,omitempty"`
	// More public keys of age to encrypt to.
	// +kubebuilder:validation:items:Pattern=`^age1[a-z0-9]{58}$`
	Recipients []string `json:"recipients,omitempty"`
	// Where they are copied to.
	S3 S3 `json:"s3,omitzero"`
}

// S3 is a place for backups.
type S3 struct {
	// s3://BUCKET/PREFIX; give each tenant its own.
	// +kubebuilder:validation:Pattern=`^s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9](/[^/\n]+)*/?$`
	URL string `json:"url,omitempty"`
	// The service's URL.
	// +kubebuilder:validation:Pattern=`^(https?://)?[^\s/@?#]+/?$`
	Endpoint string `json:"endpoint,omitempty"`
	// By default the service is asked.
	// +kubebuilder:validation:Pattern=`^\S*$`
	Region string `json:"region,omitempty"`
	// A Secret beside the pods, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
	CredentialsSecret string `json:"credentialsSecret,omitempty"`
}

// Restore starts from a backup. Each name is restored once.
type Restore struct {
	// s3://BUCKET/PATH, or a file in the pod of replica 0.
	// +kubebuilder:validation:Pattern=`^(s3://[a-z0-9][-a-z0-9.]{1,61}[a-z0-9])?(/[^/\n]+)+$`
	From string `json:"from,omitempty"`
	// A Secret beside the pods, with `key` or `passphrase`. The tenant's own backups need none.
	KeySecret string `json:"keySecret,omitempty"`
	// Sets aside the data that the tenant has.
	Force bool `json:"force,omitempty"`
}
