//go:build !kubernetes1.36

package sharedinformer

import "k8s.io/client-go/informers/lifecycle"

func (g viewGroups) Lifecycle() lifecycle.Interface { return lifecycle.New(g.view, "", nil) }
