//! subthread
