//! The real binary against real servers on loopback. One test program keeps linking short.

mod support;

mod answers;
mod artwork;
mod changes;
mod classes;
mod clients;
mod codes;
mod discovery;
mod drift;
mod durability;
mod exports;
mod files;
mod floods;
mod gate;
mod grammar;
mod ingest;
mod journey;
mod layers;
mod local;
mod login;
mod manual;
mod other_catalogs;
mod paperclip;
mod plans;
mod pull_requests;
#[cfg(unix)]
mod readme;
mod records;
mod reports;
mod rules;
mod site;
mod systems;
mod tools;
mod watching;
mod workflows;
